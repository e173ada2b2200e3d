# deploy/build arm64 deploy/republisher/afresh.yaml
# sam deploy --guided --template deploy/republisher/template.yaml
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: afresh takes subscribers' failures from RabbitMQ every minute, and publishes those that are due to their SNS topic again.

Parameters:
  TopicArn:
    Type: String
    Description: The topic that failures may be published to. For more, add them to afresh.yaml and to Role.
    AllowedPattern: arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]+
  BrokerUrlSecret:
    Type: String
    Description: The name or ARN of a Secrets Manager secret that holds amqps://USER:PASSWORD@HOST:5671/VHOST?queue=sns_retry.
    MinLength: 1
  SubnetIds:
    Type: CommaDelimitedList
    Description: For a broker in a VPC, subnets that reach both it and SNS.
    Default: ""
  SecurityGroupIds:
    Type: CommaDelimitedList
    Description: For a broker in a VPC, the function's security groups.
    Default: ""
  Architecture:
    Type: String
    Description: The one that function.zip was built for.
    AllowedValues: [arm64, x86_64]
    Default: arm64
  AlarmTopicArn:
    Type: String
    Description: The SNS topic that the alarms notify. Without one they only show in CloudWatch.
    Default: ""

Conditions:
  Notifies: !Not [!Equals [!Ref AlarmTopicArn, ""]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]

Resources:
  # The queues are in RabbitMQ, where `afresh setup` declares them.
  # A scheduled invocation starts no chain of messages, so loop detection can stay on.
  Function:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: function.zip
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [!Ref Architecture]
      MemorySize: 256
      Timeout: 55
      Role: !GetAtt Role.Arn
      LoggingConfig:
        LogFormat: JSON
        LogGroup: !Ref Logs
      VpcConfig: !If
        - InVpc
        - {SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds}
        - !Ref AWS::NoValue
      # The next minute's invocation is the retry.
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 60
      Environment:
        Variables:
          BROKER_URL: !Sub "{{resolve:secretsmanager:${BrokerUrlSecret}}}"
          TOPIC_ARN: !Ref TopicArn
      Events:
        # One schedule serves all three retry queues, as afresh times each failure itself.
        EveryMinute:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: 30

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      ManagedPolicyArns: !If
        - InVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: afresh
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - sns:Publish
                Resource: [!Ref TopicArn]
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: [!GetAtt Logs.Arn]

  # CloudWatch cannot see into the broker, so the log counts dead letters as they are made.
  DeadLetters:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref Logs
      FilterPattern: '"is a dead letter"'
      MetricTransformations:
        - MetricNamespace: !Sub afresh/${AWS::StackName}
          MetricName: NewDeadLetters
          MetricValue: "1"

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: There are new dead letters. See them with `afresh list sns-retry --by-error`.
      Namespace: !Sub afresh/${AWS::StackName}
      MetricName: NewDeadLetters
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref AlarmTopicArn], []]

  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Invocations keep failing, and tasks wait. Read the log, and run `afresh doctor --function`.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref AlarmTopicArn], []]

Outputs:
  FunctionName:
    Description: For `afresh doctor --function`.
    Value: !Ref Function
